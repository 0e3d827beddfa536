// The function that a shim stands in front of.
#include <dlfcn.h>

// Looked up once. An allocator may read the clock under its lock, and dlsym would wait for a dlopen that allocates.
#define REAL(name) \
    ({ \
        static __typeof__(&name) _Atomic real; \
        real ? real : (real = dlsym(RTLD_NEXT, #name)); \
    })

// The parts of the browser's interface that the extension uses, for the type checker.
declare namespace chrome {
  interface Sender { origin: string; documentId: string; documentLifecycle: string; tab?: Tab }
  interface Tab { id: number; url?: string }
  interface Event<Listener> { addListener(listener: Listener): void }
  interface Port { onMessage: Event<(message: {}) => void>; onDisconnect: Event<() => void>; postMessage(message: {}): void }

  const action: { openPopup(): Promise<void> };
  const runtime: {
    lastError?: { message: string };
    onMessage: Event<(message: unknown, sender: Sender, reply: () => void) => void>;
    connectNative(name: string): Port;
    sendMessage(message: string): Promise<void>;
  };
  const scripting: {
    executeScript<Arguments extends unknown[], Result>(injection: {
      target: { tabId: number; allFrames?: boolean; documentIds?: string[] };
      func: (...values: Arguments) => Promise<Result>;
      args: Arguments;
    }): Promise<{ result: Result }[]>;
  };
  const storage: {
    session: { get(key: string): Promise<Record<string, string | undefined>>; set(values: Record<string, string>): Promise<void> };
  };
  const tabs: { query(filter: { active: boolean; currentWindow: boolean }): Promise<Tab[]> };
}

interface Element {
  checkVisibility(options: { opacityProperty: boolean; visibilityProperty: boolean }): boolean;
}

"""Verifies a verdict with jwcrypto, from the root fingerprint down, and prints its header and payload.

Usage: verify_lease.py FINGERPRINT KEYS_JSON VERDICT
"""

import json
import sys
from typing import Any

from jwcrypto import jwk, jws


def verified(compact: str, key: Any) -> dict[str, Any]:
    message = jws.JWS()
    message.deserialize(compact)
    message.verify(key, alg="EdDSA")
    return {"header": message.jose_header, "payload": json.loads(message.payload)}


def main(fingerprint: str, keys: str, verdict: str) -> None:
    link = json.loads(keys)["key_sets"][-1]
    root = jwk.JWK(kty="OKP", crv="Ed25519", x=link["root"])
    if root.thumbprint() != fingerprint:
        sys.exit("The root key does not have the expected fingerprint.")
    lease_key = jwk.JWK(**verified(link["set"], root)["payload"]["keys"][0])
    print(json.dumps(verified(verdict, lease_key)))


if __name__ == "__main__":
    main(*sys.argv[1:])

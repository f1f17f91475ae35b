"""Which addresses go through the proxy that the environment names."""

import ipaddress
from urllib.parse import urlsplit

_LOCAL_DOMAINS = (".local", ".localhost", ".lan", ".internal", ".home.arpa")


def proxy_for(url: str) -> str | None:
    """The environment's proxy for that address. This machine and its own network never get one."""
    import urllib.request  # It is slow to load, and most commands open no address.

    parts = urlsplit(url)
    host = parts.hostname or ""
    try:
        nearby = not ipaddress.ip_address(host).is_global
    except ValueError:
        nearby = "." not in host or host.endswith(_LOCAL_DOMAINS)
    if nearby or urllib.request.proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    proxies = urllib.request.getproxies()
    schemes = (parts.scheme, "https") if parts.scheme in ("wss", "https") else (parts.scheme, "https", "http")
    return next((proxies[scheme] for scheme in schemes if scheme in proxies), None)

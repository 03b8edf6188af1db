"""A phone whose vendor libraries check every call, compute, and take modelled time."""

"""A phone made of the vendor's libraries, which check every call, compute, and take modelled time."""

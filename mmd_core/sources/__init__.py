"""Every kind of source as parts, behind the protocol in `parts`."""

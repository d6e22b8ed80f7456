"""A loopback stand-in for the platform that deals out recorded episodes. It never runs a policy."""

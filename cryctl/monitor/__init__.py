"""Live monitoring: alert rules, sources and sinks."""

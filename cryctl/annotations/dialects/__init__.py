"""Table dialects: one module for each tool's column names, units and conventions."""

"""Each module here adapts a part of the standard library to the sandbox, when that part is imported."""

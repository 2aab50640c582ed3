"""The Python side of the engine. Its package has a private name, which no project's module takes."""

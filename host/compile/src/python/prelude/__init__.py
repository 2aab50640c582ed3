"""The Python side of the engine. Its package has a private name, so no module of a project collides with it."""

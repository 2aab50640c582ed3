# Continues the schemas of components.yaml, with those for renaming and deleting definitions.

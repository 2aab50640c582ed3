# Continues the schemas of components.yaml, with those for the documents of knowledge bases.

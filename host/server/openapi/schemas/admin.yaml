# Continues the schemas of components.yaml, with those for the operator's changes to the settings.

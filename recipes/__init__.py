"""Training scripts of the models that ship with cryctl."""

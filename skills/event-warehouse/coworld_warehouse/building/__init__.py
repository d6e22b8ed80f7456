"""The steps of a build, from deciding what to do again to writing a batch."""

"""What each version of ebops stored, apart from the classes that the engine runs on."""

"""The jobs that a user asks for, as functions. The command line only parses options, calls these and prints."""

"""The daemon, its REST API, the command line and the web console."""

"""The routes for looking at worms, labelling them and adapting the model, and the console."""

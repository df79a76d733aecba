"""What light a screen gives at each grey level. Nothing here needs a screen."""

"""From stored predictions to one. Plugins announce the ways; here each is fitted and scored."""

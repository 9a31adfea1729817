"""The features and models of a competition whose test set is the future of its series."""

"""All that is known of the study folders, models and pickles of earlier releases."""

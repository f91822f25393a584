/* Where traces go when nobody names a folder. */
#pragma once

/* In $TMPDIR. Takes the user's id. */
#define FOLDER_DEFAULT_FORMAT "/libtrace-%u"

/* `tracedump run` makes such a folder in the default one, whose budget it shares. */
#define FOLDER_RUN_PREFIX "run-"

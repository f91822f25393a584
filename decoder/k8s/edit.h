/* Changes a document twice over: in its tree, which says what the result must mean, and in its
 * text, which keeps the user's comments and layout. Every `json_t` argument is consumed. */
#pragma once

#include "decoder/k8s/splice.h"

/* Sets the value at a dotted path under `map`, making the maps on the way. */
void edit_set(struct document *document, struct node *map, const char *path, json_t *value);

/* Adds `items` to the list at `path`, which may be absent, null or empty. */
void edit_append(struct document *document, struct node *map, const char *path, json_t *items);
void edit_prepend(struct document *document, struct node *map, const char *path, json_t *items);

/* Like edit_append, but an item whose `key` is already in the list takes that one's place,
 * unless that one already says the same. */
void edit_merge(struct document *document, struct node *map, const char *path, const char *key,
                json_t *items);

/* Adds the document's new text. Where the old text cannot be made to mean what the tree does, as
 * when an anchor is shared with something that must not change, this writes the tree out afresh
 * and returns false. */
bool edit_write(struct document *document, struct text *output);

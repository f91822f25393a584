/* This process and its parent. Uses static buffers: facts.c lets one thread at a time call it. */
#pragma once

void process_store(void);

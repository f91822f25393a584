/* Offsets in struct call, for the thunks. call.h checks them. */
#pragma once

#define CALL_INTEGERS 0
#define CALL_VECTORS 64
#define CALL_TARGET 192
#define CALL_STACK_WORDS 200
#define CALL_RESULT 208
#define CALL_RESULT_VECTORS 224
#define CALL_HIDDEN_ARGUMENT 288
#define CALL_SIZE 384
/* Above it lie the caller's frame pointer, the return address, and the stack arguments. */
#define CALL_STACK_ARGUMENTS (CALL_SIZE + 16)

/* A stack of the shim's own, for work that a small thread or fiber has no room for. */
#pragma once

/* Calls work(argument) on the stack that ends at `top`. */
void side_stack_call(void *argument, void (*work)(void *), void *top);

/* Calls %r11 with the argument registers as they are and the stack arguments found at %r10. */
#define STACK_WORDS 8 /* the most that a simulated function takes: a cudaIpcMemHandle_t */

    .text
    .globl redirect_forward
    .hidden redirect_forward
    .type redirect_forward, @function
redirect_forward:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    and $-16, %rsp
    mov $STACK_WORDS, %eax
1:  push -8(%r10, %rax, 8)
    dec %eax
    jnz 1b
    call *%r11
    leave
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
    .size redirect_forward, . - redirect_forward

    .section .note.GNU-stack, "", @progbits

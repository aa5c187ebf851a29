# Checks one access to a static variable; src/statics.rs fills in the words in capitals.
# It returns to `nopl VARIABLE(%rip)`, which is seven bytes long and ends in the variable's distance.
	.section .text.CHECK,"axG",@progbits,CHECK,comdat
	.weak	CHECK
	.hidden	CHECK
	.type	CHECK, @function
CHECK:
	.cfi_startproc
	.irp	register, rax, rcx, rdi
	pushq	%\register
	.cfi_adjust_cfa_offset 8
	.endr
	seto	%al
	lahf
	movq	24(%rsp), %rdi
	movslq	3(%rdi), %rcx
	leaq	7(%rdi,%rcx), %rdi
	movq	%rdi, %rcx
	shrq	$3, %rcx
	btsq	$SHADOW_BIT, %rcx
	.if	BYTES <= 8
	cmpb	$0, (%rcx)
	.else
	cmpw	$0, (%rcx)
	.endif
	jne	2f
1:	.cfi_remember_state
	addb	$127, %al
	sahf
	.irp	register, rdi, rcx, rax
	popq	%\register
	.cfi_adjust_cfa_offset -8
	.endr
	ret
2:	.cfi_restore_state
	pushq	%rbp
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset %rbp, 0
	movq	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	.irp	register, rax, rdx, rsi, r8, r9, r10, r11
	pushq	%\register
	.endr
# Room for every vector register up to AVX-512's, with the zeroed header that xrstor insists on.
	subq	$2688, %rsp
	andq	$-64, %rsp
	xorl	%edx, %edx
	.irp	offset, 512, 520, 528, 536, 544, 552, 560, 568
	movq	%rdx, \offset(%rsp)
	.endr
	movl	$0xe7, %eax
	xsave	(%rsp)
	movl	$BYTES, %esi
	call	REPORT@PLT
	xorl	%edx, %edx
	movl	$0xe7, %eax
	xrstor	(%rsp)
	leaq	-56(%rbp), %rsp
	.irp	register, r11, r10, r9, r8, rsi, rdx, rax, rbp
	popq	%\register
	.endr
	.cfi_def_cfa %rsp, 32
	.cfi_restore %rbp
	jmp	1b
	.cfi_endproc
	.size	CHECK, .-CHECK

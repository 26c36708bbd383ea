@ Armv8-M targets do not enable the DSP instructions for the assembler, and nor does any target under LTO.
.cpu cortex-m4

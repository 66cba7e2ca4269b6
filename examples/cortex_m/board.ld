/* Arm's MPS2 board with a Cortex-M4, as QEMU models it. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 256K
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 64K
}
ENTRY(reset)

SECTIONS {
  .text : {
    /* The vector table: the stack, reset, and the two faults that cannot be masked. */
    LONG(ORIGIN(RAM) + LENGTH(RAM))
    LONG(reset | 1)
    LONG(fault | 1)
    LONG(fault | 1)
    KEEP(*(.text.fault))
    *(.text* .rodata*)
  } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH

  /* The reset handler prepares nothing, so it is an error to need it. */
  .variables (NOLOAD) : { *(.data* .bss* COMMON .init_array*) } > RAM
  ASSERT(SIZEOF(.variables) == 0, "the firmware has global variables or constructors")
}

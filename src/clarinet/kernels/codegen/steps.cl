#ifndef HAS_STEPS
#define HAS_STEPS
// A row of a table is a step, or else some loops. A step is followed by the address of the library
// that has its routine, by its operands, and by its extents.
typedef struct { int routine, items, group_size, length; } Step;
typedef struct { uint low, high; } Address;
typedef struct { int routine, count, is_serial, length; } Loops;
// It moves with the rounds of a loop: on and on if the mask has all bits, and back and forth if it is 1.
typedef struct { int buffer, first, stride, mask; } Operand;
// The steps of its body follow it. It has no flag if that has no buffer.
typedef struct { int length, steps, limit; Operand flag; } Loop;

#define CONTENT(type, header) ((global const type *)((header) + 1))
#define NEXT(type, header) ((global const type *)(CONTENT(int, header) + (header)->length))
#define OFFSET(operand, round) ((operand).first + (operand).stride * ((round) & (operand).mask))
#endif

{# Where a chunk of 16 bytes lies in a tile. An XOR swizzle within each row puts any 8 rows of one chunk
   into different banks. #}
% macro swizzled(row, chunk)
(({{ row }}) * {{ tile.depth }} + 16 * (({{ chunk }}) ^ (({{ row }}){{ " >> 1 & 3" if tile.depth == 64 else " & 7" }})))
% endmacro

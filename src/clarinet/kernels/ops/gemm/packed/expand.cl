{# From the words of a packed matrix `m` to floats. A vector runs along the columns. #}

{# Declares scale<name> and zero<name>, those of the block that holds the depth `k`. #}
% macro load_block(m, name, k, column)
    % set block = "(int)((uint)(%s) / %d)" % (k, m.packing.block_size) if m.packing.blocks > 1 else "0"
    % if m.scales
    const {{ m.scales.type }} scale{{ name }} = {{ m.scales.load(block, column) }};
    const {{ m.scales.type if m.zero_points else "float" }} zero{{ name }} = {{ m.zero_points.load(block, column) if m.zero_points else m.packing.middle }};
    % endif
% endmacro

{# The level at `place` in a word, less its zero point. Under the right exponent its bits count as
   an integer where they lie, which spares a shift and a conversion. #}
% macro centered(m, name, word, place)
    % set F = vector("float", m.words.width)
    % if m.packing.element == "float16"
{{ word }}
    % elif m.packing.element == "bfloat16"
as_{{ F }}(convert_{{ vector("uint", m.words.width) }}({{ word }}) << 16)
    % else
    %   set bit = place * m.packing.bits
    %   set exponent = 23 - bit % 16
    %   set exponent_bits = ("(%#xu + hidden_zero)" if m.hides_exponents else "%#xu") % ((127 + exponent) * 2 ** 23)
    %   set level = "as_%s((%s & %#xu) | %s)" % (F, "(%s >> 16)" % word if bit >= 16 else word, (2 ** m.packing.bits - 1) * 2 ** (bit % 16), exponent_bits)
    %   if m.has_whole_zero_points
({{ level }} - (0x1p{{ exponent }}f + zero{{ name }}))
    %   else
({{ level }} - 0x1p{{ exponent }}f - zero{{ name }})
    %   endif
    % endif
% endmacro

{# A centered level, or a sum of products with such, times the block's scale. #}
% macro scaled(m, name, value)
{{ value }}{{ " * scale%s" % name if m.scales }}
% endmacro

{# Declares the words for `count` weights from the depth `k`, which is a multiple of that. #}
% macro load_words(m, name, k, column, count)
    % set first = "(int)((uint)(%s) / %d)" % (k, m.per_word)
    % if count < m.per_word
    const {{ m.words.type }} word{{ name }}_0 = {{ m.words.load(first, column) }} >> ({{ k }}) % {{ m.per_word }}u * {{ m.packing.bits }};
    % else
    %   for n in range(count // m.per_word)
    const {{ m.words.type }} word{{ name }}_{{ n }} = {{ m.words.load("%s + %d" % (first, n), column) }};
    %   endfor
    % endif
% endmacro

% macro load_run(m, name, k, column, count)
    {{ load_block(m, name, k, column) }}
    {{ load_words(m, name, k, column, count) }}
% endmacro

{# Copies what `load_run` has declared to the run `target`. With `qualifier`, it declares that. #}
% macro copy_run(m, target, source, count, qualifier=none)
    % set variables = [(m.scales.type, "scale%s"), (m.scales.type if m.zero_points else "float", "zero%s")] if m.scales else []
    % for type, name in variables
    {{ "" if qualifier is none else qualifier ~ type }} {{ name % target }} = {{ name % source }};
    % endfor
    % for n in range([count // m.per_word, 1] | max)
    {{ "" if qualifier is none else qualifier ~ m.words.type }} word{{ target }}_{{ n }} = word{{ source }}_{{ n }};
    % endfor
% endmacro

{# The n-th of those weights, without its scale and with it. #}
% macro level(m, name, n)
{{ centered(m, name, "word%s_%d" % (name, n // m.per_word), n % m.per_word) }}
% endmacro
% macro weight(m, name, n)
{{ scaled(m, name, level(m, name, n)) }}
% endmacro

{# A CPU's own prefetcher stops at the end of each page. This covers the lines of one step. #}
% macro prefetch(m, k, column, distances)
    % for distance in distances
    __builtin_prefetch((global const char *)({{ m.words.pointer("(int)((uint)(%s) / %d)" % (k, m.per_word), column) }}) + {{ distance }}, 0, 3);
    % endfor
% endmacro

% from "ops/elementwise/pixels.cl" import store_pixels with context
% set channels = output.epilogues | length
% set taps, positions, weights = across
% set filters = dict(by_axis)
% set in_a_window = 4 if channels == 1 else 2
{# Loops over the taps of the outer axes round the body, which finds its line at i0, i1 and so on. #}
% macro for_each_line()
    % for axis, (count, places, shares) in by_axis | reverse
    {{ "#pragma unroll" if count is number }}
    for (int tap{{ axis }} = 0; tap{{ axis }} < {{ count }}; tap{{ axis }}++) {
        const int i{{ axis }} = {{ places.load("at%d" % axis, "tap%d" % axis) }};
        const {{ shares.type }} weight{{ axis }} = {{ shares.load("at%d" % axis, "tap%d" % axis) }};
    % endfor
        {{ caller() }}
    % for axis in filters
    }
    % endfor
% endmacro
{# Declares `is_close`: whether so many neighbours take all their taps from the 16 bytes at `windows`. #}
% macro find_windows(at, column)
    int8 lowest = INT_MAX, highest = 0;
    {{ "#pragma unroll" if taps is number }}
    for (int tap = 0; tap < {{ taps }}; tap++) {
        const int8 places = {{ at.load("tap", column) }} * {{ channels }};
        lowest = min(lowest, places);
        highest = max(highest, places);
    }
    const int8 windows = min(lowest.s{% for i in range(8) %}{{ i - i % in_a_window }}{% endfor %}, (int8)(last_word - 12));
    const bool is_close = all(~(windows | lowest - windows | windows + {{ 16 - channels }} - highest));
% endmacro
{# The windows of `line` for the lane `n` of either half, shuffled. #}
% macro from_windows(n)
shuffled_halves((uint8)(as_uint4(vload16(0, line + (uint)windows.s{{ n }})), as_uint4(vload16(0, line + (uint)windows.s{{ n + 4 }}))), order)
% endmacro
{# The pixels from `column` on, in each of the tile's rows. `at` and `by` are the tables along the lines. #}
% macro resample(out, at, by, column, in_windows=false)
    % set width, type = out.width, register_type(x.dtype, out.width)
    % set I, in_words = vector("int", width), reads_words and width > 1
    % set shares_words = in_words and not in_windows and taps is number and taps * channels <= 4
    % if shares_words
    {{ I }} first = {{ at.load("0", column) }};
    %   for tap in range(1, taps)
    first = min(first, {{ at.load(tap | string, column) }});
    %   endfor
    const {{ I }} start = min(first * {{ channels }}, ({{ I }})(last_word));
    % endif
    #pragma clang loop unroll(disable) vectorize(disable)
    for (int row = top; row < min(top + {{ rows }}, height); row++) {
        {{ unravel("row", numbered("at", rank), radices) }}
        % for axis in range(rank) if axis not in filters
        const int i{{ axis }} = at{{ axis }};
        % endfor
        {{ type }} {{ numbered("sum", channels, " = 0") | join(", ") }};
        {{ "#pragma unroll" if taps is number }}
        for (int tap = 0; tap < {{ taps }}; tap++) {
            const {{ I }} places = {{ at.load("tap", column) }} * {{ channels }};
            const {{ by.type }} weight = {{ by.load("tap", column) }};
            % if in_windows
            const int8 order = (places - windows) * {{ "0x" + "01" * channels }} + (int){{ "0x" + "80" * (4 - channels) + "03020100"[-2 * channels:] }};
            % elif in_words and not shares_words
            const {{ I }} start = min(places, ({{ I }})(last_word));
            % endif
            % call for_each_line()
                % if in_words
                global const uchar *line = {{ x.pointer(*numbered("i", rank) + ["0"]) }};
                %   if not in_windows
                const uint{{ width }} words = {{ gathered_words("line", "start", width) }} >> as_uint{{ width }}(places - start << 3);
                %   elif in_a_window == 4
                const uint8 words = {{ from_windows(0) }};
                %   else
                const uint8 words = (int8)(0, 0, -1, -1, 0, 0, -1, -1) ? {{ from_windows(2) }} : {{ from_windows(0) }};
                %   endif
                % endif
                % for c in range(channels)
                %   if in_words
                const {{ type }} value{{ c }} = convert_{{ type }}(as_{{ I }}(words >> {{ 8 * c }} {{ "" if in_windows and c == channels - 1 else "& 255" }}));
                %   else
                const {{ type }} value{{ c }} = ({{ type }})(
                    % for i in range(width)
                    {{ x.load(*numbered("i", rank) + ["%s + %d" % (lane("places", i, width), c)]) }}{{ ");" if loop.last else "," }}
                    % endfor
                %   endif
                sum{{ c }} += value{{ c }}{% for axis in filters %} * weight{{ axis }}{% endfor %} * weight;
                % endfor
            % endcall
        }
        {{ store_pixels(out, numbered("sum", channels), "row", column) }}
    }
% endmacro
// Table-driven resampling of pixels with {{ channels }} channels. A vector holds one channel of several, and {{ rows }} rows
// share what the tables say of those.{{ " Bytes that lie together are loaded at once." if reads_words }}
{{ signature }}
{
    % if is_exact
    #pragma OPENCL FP_CONTRACT OFF
    % endif
    {{ constants }}
    {{ coordinates }}

    #pragma nounroll
    for (int column = left; column < min(left + {{ run }}, pixels); column += {{ output.width }}) {
        if (column + {{ output.width }} <= pixels{{ " && last_word >= 0" if reads_words }}) {
            % if reads_words
#ifdef shuffled_halves
            {{ find_windows(positions.whole, "column") }}
            if (is_close) {
                {{ resample(output.whole, positions.whole, weights.whole, "column", in_windows=true) }}
                continue;
            }
#endif
            % endif
            {{ resample(output.whole, positions.whole, weights.whole, "column") }}
            continue;
        }
        #pragma clang loop unroll(disable) vectorize(disable)
        for (int pixel = column; pixel < min(column + {{ output.width }}, pixels); pixel++) {
            {{ resample(output.scalars, positions.scalars, weights.scalars, "pixel") }}
        }
    }
}

{# Fills `expanded`. A warp multiplies fragments of 16 pixels by all 32 channels, straight from global memory.
   A lane loads eight neighbouring elements of both operands, which only reorders the terms of each sum. #}
% from "ops/convolution/halo.cl" import finish, locate with context
% set fragments = (halo[0] * halo[1] + 127) // 128
% set eight_elements = vector("uint", 2 * x.dtype.itemsize)

% macro expand()
    {{ unravel("item", ["warp", "lane_row", "lane_depth"], [8, 4], [1, 1, 8]) }}
    if ({{ 16 * fragments }} * warp < {{ halo[0] * halo[1] }}) {
        % for n in range(2 * fragments)
        {{ locate(n, "%d * warp + lane_row + %d" % (16 * fragments, 8 * n)) }}
        % endfor
        {{ sum_type }}4 sums[{{ fragments }}][4] = { { ({{ sum_type }}4)(0) } };
        #pragma unroll {{ 3 if fragments == 1 else 1 }}
        for (int start = 0; start < {{ depth }}; start += 32) {
            const int k = start + lane_depth;
            % for n in range(2 * fragments)
            %   set loaded = "*(global const %s *)(%s)" % (eight_elements, x.pointer("image", "i0_%d" % n, "i1_%d" % n, "k"))
            const {{ eight_elements }} a{{ n }} = {{ "k < %d ? %s : 0" % (depth, loaded) if depth % 32 else loaded }};
            % endfor
            % for j in range(4)
            const {{ eight_elements }} b{{ j }} = *(global const {{ eight_elements }} *)({{ expanding.pointer("32 * chunk + shuffled(lane_row + %d)" % (8 * j), "k") }});
            % endfor
            % for i in range(fragments)
            %   set upper, lower = "a%d" % (2 * i), "a%d" % (2 * i + 1)
            %   for word in range(0, 2 * x.dtype.itemsize, 2)
            %     set low, high = ".s%d" % word, ".s%d" % (word + 1)
            %     for j in range(4)
            sums[{{ i }}][{{ j }}] = mma_{{ x.element }}((uint4)({{ upper + low }}, {{ lower + low }}, {{ upper + high }}, {{ lower + high }}), b{{ j }}.s{{ word }}{{ word + 1 }}, sums[{{ i }}][{{ j }}]);
            %     endfor
            %   endfor
            % endfor
        }
        // The weights were shuffled to give a lane eight neighbouring channels.
        const int eight = 32 * chunk + lane_depth;
        % for n in range(2 * fragments)
        %   set pairs = numbered("sums[%d][" % (n // 2), 4, "].hi" if n % 2 else "].lo")
        %   call finish(n, "(%s8)(%s)" % (sum_type, pairs | join(", ")), "eight")
        expanded[pixel{{ n }}][lane_depth / 4] = value.lo;
        expanded[pixel{{ n }}][lane_depth / 4 + 1] = value.hi;
        %   endcall
        % endfor
    }
% endmacro

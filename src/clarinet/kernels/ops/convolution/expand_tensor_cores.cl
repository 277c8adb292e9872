{# Fills `expanded`. A warp multiplies fragments of 16 pixels by all 32 channels, straight from global memory.
   A lane loads eight neighbouring halves of both operands, which only reorders the terms of each sum. #}
% from "ops/convolution/halo.cl" import finish, locate with context
% set fragments = (halo[0] * halo[1] + 127) // 128

% macro expand()
    {{ unravel("item", ["warp", "lane_row", "lane_depth"], [8, 4], [1, 1, 8]) }}
    if ({{ 16 * fragments }} * warp < {{ halo[0] * halo[1] }}) {
        % for n in range(2 * fragments)
        {{ locate(n, "%d * warp + lane_row + %d" % (16 * fragments, 8 * n)) }}
        % endfor
        float4 sums[{{ fragments }}][4] = { { (float4)(0) } };
        #pragma unroll {{ 3 if fragments == 1 else 1 }}
        for (int start = 0; start < {{ depth }}; start += 32) {
            const int k = start + lane_depth;
            % for n in range(2 * fragments)
            %   set halves = "*(global const uint4 *)(%s)" % x.pointer("image", "i0_%d" % n, "i1_%d" % n, "k")
            const uint4 a{{ n }} = {{ "k < %d ? %s : 0" % (depth, halves) if depth % 32 else halves }};
            % endfor
            % for j in range(4)
            const uint4 b{{ j }} = *(global const uint4 *)({{ expanding.pointer("32 * chunk + shuffled(lane_row + %d)" % (8 * j), "k") }});
            % endfor
            % for i in range(fragments)
            %   set upper, lower = "a%d" % (2 * i), "a%d" % (2 * i + 1)
            %   for j in range(4)
            sums[{{ i }}][{{ j }}] = mma_half((uint4)({{ upper }}.x, {{ lower }}.x, {{ upper }}.y, {{ lower }}.y), b{{ j }}.lo, sums[{{ i }}][{{ j }}]);
            %   endfor
            %   for j in range(4)
            sums[{{ i }}][{{ j }}] = mma_half((uint4)({{ upper }}.z, {{ lower }}.z, {{ upper }}.w, {{ lower }}.w), b{{ j }}.hi, sums[{{ i }}][{{ j }}]);
            %   endfor
            % endfor
        }
        // The weights were shuffled to give a lane eight neighbouring channels.
        const int eight = 32 * chunk + lane_depth;
        % for n in range(2 * fragments)
        %   set pairs = numbered("sums[%d][" % (n // 2), 4, "].hi" if n % 2 else "].lo")
        %   call finish(n, "(float8)(%s)" % (pairs | join(", ")), "eight")
        expanded[pixel{{ n }}][lane_depth / 4] = value.lo;
        expanded[pixel{{ n }}][lane_depth / 4 + 1] = value.hi;
        %   endcall
        % endfor
    }
% endmacro

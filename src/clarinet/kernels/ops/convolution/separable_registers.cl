% from "ops/convolution/depthwise_sums.cl" import for_each_vector with context
% set last = (window.size | length) - 1
% set T = x.type
// Fused depthwise-separable convolution. A work-item leaves all channels of {{ tile }} neighbouring
// pixels in private memory, and then multiplies them by each panel of {{ vectors }} vectors of filters.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    float middle[{{ tile }}][{{ capacity }}] __attribute__((aligned(64)));
    % call for_each_vector(not between.is_short)
        #pragma unroll {{ "" if between.is_short else 1 }}
        for (int t = 0; t < {{ tile }}; t++) {
            const int pixel = {{ ("min(o%d + t, row_length - 1)" if may_be_short else "o%d + t") % last }};
            {{ between.apply("sums[t]", "image", *numbered("o", last) + ["pixel", "channel"], then="*(%s *)&middle[t][channel] = result;" % T) }}
        }
    % endcall

    #pragma nounroll
    for (int first = 0; first < {{ columns }}; first += {{ vectors * x.width }}) {
        % for r in range(tile)
        {{ T }} {{ numbered("sum%d_" % r, vectors, " = 0") | join(", ") }};
        % endfor
        global const float *w = {{ panels.pointer("0", "0", "0") }} + first * {{ channels }};
        % set unrolling = 4 if x.width == 8 else 1
        #pragma nounroll
        for (int start = 0; start < {{ channels }}; start += {{ unrolling }})
        #pragma unroll
        for (int c = 0; c < {{ unrolling }}; c++, w += {{ vectors * x.width }}) {
            % for v in range(vectors)
            const {{ T }} w{{ v }} = {{ panels.read("w + %d" % (v * x.width)) }};
            % endfor
            % for r in range(tile)
            %   for v in range(vectors)
            sum{{ r }}_{{ v }} += middle[{{ r }}][start + c] * w{{ v }};
            %   endfor
            % endfor
        }

        const {{ T }} sums[{{ tile }}][{{ vectors }}] = {
            % for r in range(tile)
            { {{ numbered("sum%d_" % r, vectors) | join(", ") }} },
            % endfor
        };
        #pragma unroll {{ "" if out.is_short else 1 }}
        for (int t = 0; t < {{ tile }}; t++) {
            const int pixel = o{{ last }} + t;
            #pragma unroll
            for (int v = 0; v < {{ vectors }}; v++) {
                const int column = first + v * {{ x.width }};
                if (column >= {{ columns }}) break;
                {{ out.store("sums[t][v]", "image", *numbered("o", last) + ["pixel", "column"]) }}
            }
            % if may_be_short
            if (pixel + 1 == row_length) break;
            % endif
        }
    }
}

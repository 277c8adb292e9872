// Table lookup for CPUs, an element at a time.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    #pragma clang loop unroll_count(8) vectorize(disable)
    for (int i = first; i < min(first + {{ run }}, length); i++)
    {{ out.store(None, "row", "i") }}
}

// Fused elementwise map.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ each_vector }}
    {
        {{ out.store(None, "o0", "o1") }}
    }
}

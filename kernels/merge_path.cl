// Returns how many of the first `outputs` keys come from the left when the runs at `start` and `middle` are merged.
uint merge_path(global const ulong *keys, uint start, uint middle, uint end, uint outputs)
{
    uint low = outputs - min(outputs, end - middle), high = min(outputs, middle - start);
    while (low < high) {
        uint guess = (low + high) / 2;
        bool more = keys[start + guess] <= keys[middle + outputs - guess - 1];
        low = more ? guess + 1 : low;
        high = more ? high : guess;
    }
    return low;
}

kernel void touch(global uint *words)
{
    words[0] = 1;
}


kernel void pi(global float *parts, int count) {
    float width = 1.f / count / get_global_size(0), sum = 0, lost = 0;
    for (int i = 0; i < count; i++) {
        float x = ((float)get_global_id(0) * count + i + .5f) * width;
        float term = 4 / (1 + x * x) * width - lost, next = sum + term;
        lost = (next - sum) - term;
        sum = next;
    }
    parts[get_global_id(0)] = sum;
}
/* A sine wave over a square mesh, written straight into GL's vertex buffer. */
kernel void wave(global float4 *vertices, float seconds)
{
    float2 place = (float2)(get_global_id(0), get_global_id(1)) / get_global_size(0) * 2 - 1;
    float height = sin(4 * place.x + seconds) * cos(4 * place.y + seconds) / 2;
    vertices[get_global_id(1) * get_global_size(0) + get_global_id(0)] = (float4)(place.x, height, place.y, 1);
}

// Stam's stable fluids, on a grid of SIDE² cells that wraps round. One work item a cell.
//
// The grid is staggered: a cell's velocity holds the flow through its left side in x, and through its bottom in y.
// So the pressure's differences cancel exactly the divergence that was measured.

#define HERE (int2)(get_global_id(0), get_global_id(1))
#define AT(field, at) field[((at).y & (SIDE - 1)) * SIDE + ((at).x & (SIDE - 1))]
#define RIGHT (int2)(1, 0)
#define UP (int2)(0, 1)

constant sampler_t wrapping = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;

float2 between_cells(global const float2 *field, float2 place)
{
    int2 at = convert_int2(floor(place));
    float2 share = place - floor(place);
    return mix(mix(AT(field, at), AT(field, at + RIGHT), share.x),
               mix(AT(field, at + UP), AT(field, at + RIGHT + UP), share.x), share.y);
}

// In cells a step. The middle of the first cell is at 0.
float2 flow_at(global const float2 *velocity, float2 place)
{
    return (float2)(between_cells(velocity, place + (float2)(0.5f, 0)).x,
                    between_cells(velocity, place + (float2)(0, 0.5f)).y);
}

float stirred(float2 spoon)
{
    float2 offset = (convert_float2(HERE) - spoon) / (0.035f * SIDE);
    return exp(-dot(offset, offset));
}

kernel void move_velocity(global const float2 *old, global float2 *new, float2 spoon, float2 push)
{
    float2 left = convert_float2(HERE) - (float2)(0.5f, 0), bottom = convert_float2(HERE) - (float2)(0, 0.5f);
    float2 moved = (float2)(flow_at(old, left - flow_at(old, left)).x, flow_at(old, bottom - flow_at(old, bottom)).y);
    AT(new, HERE) = 0.998f * moved + push * stirred(spoon);
}

float divergence(global const float2 *velocity)
{
    return AT(velocity, HERE + RIGHT).x + AT(velocity, HERE + UP).y - AT(velocity, HERE).x - AT(velocity, HERE).y;
}

// One sweep of over-relaxation, on the cells of one colour of a chessboard.
kernel void relax(global const float2 *velocity, global float *pressure, int colour)
{
    if ((HERE.x + HERE.y) % 2 != colour)
        return;
    float around = AT(pressure, HERE + RIGHT) + AT(pressure, HERE - RIGHT) + AT(pressure, HERE + UP) + AT(pressure, HERE - UP);
    AT(pressure, HERE) += 1.85f * ((around - divergence(velocity)) / 4 - AT(pressure, HERE));
}

kernel void project(global const float2 *moved, global const float *pressure, global float2 *velocity)
{
    float2 behind = (float2)(AT(pressure, HERE - RIGHT), AT(pressure, HERE - UP));
    AT(velocity, HERE) = AT(moved, HERE) - (AT(pressure, HERE) - behind);
}

// The dye is finer than the grid. One work item a pixel.
kernel void move_dye(global const float2 *velocity, read_only image2d_t old, write_only image2d_t new, float2 spoon,
                     float3 colour)
{
    float2 place = (convert_float2(HERE) + 0.5f) * SIDE / get_global_size(0) - 0.5f;
    float4 dye = 0.997f * read_imagef(old, wrapping, (place - flow_at(velocity, place) + 0.5f) / SIDE);
    float2 offset = (place - spoon) / (0.025f * SIDE);
    write_imagef(new, HERE, mix(dye, (float4)(colour, 1), 0.6f * exp(-dot(offset, offset))));
}

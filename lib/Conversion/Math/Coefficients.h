// The constants of the math functions, from tools/fit_coefficients.py.

#ifndef HALOCLINE_CONVERSION_MATH_COEFFICIENTS_H
#define HALOCLINE_CONVERSION_MATH_COEFFICIENTS_H

#include "Conversion/Math/Formula.h"

// clang-format off
namespace halocline::formula {

/// ln 2; the first piece times any exponent is exact.
inline constexpr Table kLn2 = {
    {0x1.62e4p-1, 0x1.7f7d1cp-20},
    {0x1.62e42fefa4p-1, -0x1.8432a1b0e2634p-43}};
/// 1 / ln 2.
inline constexpr Table kLog2E = {
    {0x1.715476p+0, 0x1.4ae0cp-26},
    {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56}};
/// 1 / ln 10.
inline constexpr Table kLog10E = {
    {0x1.bcb7b2p-2, -0x1.5b235ep-27},
    {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57}};
/// 2 / 3.
inline constexpr Table kTwoThirds = {
    {0x1.555556p-1, -0x1.555556p-26},
    {0x1.5555555555555p-1, 0x1.5555555555555p-55}};
/// pi / 4; the first piece times 3 is exact.
inline constexpr Table kQuarterPi = {
    {0x1.921fb8p-1, -0x1.5dde98p-24},
    {0x1.921fb54442d18p-1, 0x1.1a62633145c07p-55}};
/// pi / 2.
inline constexpr Table kHalfPi = {
    {0x1.921fb6p+0, -0x1.777a5cp-25},
    {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54}};
/// pi / 2, for quotients of up to 11 bits (f32) or 20 bits (f64).
inline constexpr Table kHalfPiPieces = {
    {0x1.922p+0, -0x1.2cp-18, 0x1.111p-26, -0x1.2e8p-40, 0x1.1a6264p-54},
    {0x1.921fb544p+0, 0x1.0b462p-34, -0x1.cb3b399dp-55,
     -0x1.d1fc8f8cbb5bfp-89}};
/// (cosh r - 1) / z, with z = r^2 and |r| <= ln 2 / 2.
inline constexpr Table kCosh = {
    {0x1p-1, 0x1.5554eep-5, 0x1.6d4644p-10},
    {0x1p-1, 0x1.5555555555557p-5, 0x1.6c16c16c15751p-10, 0x1.a01a01ab2fc0ap-16,
     0x1.27e4d0eb0d405p-22, 0x1.1f849647bdab9p-29}};
/// (sinh r - r) / r^3, likewise.
inline constexpr Table kSinh = {
    {0x1.555556p-3, 0x1.110fe2p-7, 0x1.a28eaap-13},
    {0x1.5555555555559p-3, 0x1.111111110f60fp-7, 0x1.a01a01b032ef8p-13,
     0x1.71ddf7709ecc2p-19, 0x1.af607a54762bcp-26}};
/// (2 atanh s - 2 s) / s^3 in z = s^2, for |s| <= 3 - 2 sqrt 2.
inline constexpr Table kLog = {
    {0x1.55557ap-1, 0x1.995ed6p-2, 0x1.31e096p-2},
    {0x1.5555555555594p-1, 0x1.999999997f704p-2, 0x1.2492494240384p-2,
     0x1.c71c51d110e79p-3, 0x1.7466495bb3f12p-3, 0x1.39a0c13b0a576p-3,
     0x1.2f0e9f9a4661ep-3}};
/// (2 atanh s - 2 s - 2/3 s^3) / s^5, with ten more bits.
inline constexpr Table kWideLog = {
    {0x1.999998p-2, 0x1.2493acp-2, 0x1.c644a6p-3, 0x1.8fedc8p-3},
    {0x1.9999999999b46p-2, 0x1.2492492455a66p-2, 0x1.c71c723013e35p-3,
     0x1.745ce910ca9cbp-3, 0x1.3b1f0ea55ec38p-3, 0x1.0f7d00c562fb4p-3,
     0x1.0e5bdf22d7e8p-3}};
/// (sin r - r) / r^3 in z = r^2, for |r| <= pi / 4.
inline constexpr Table kSin = {
    {-0x1.555546p-3, 0x1.110778p-7, -0x1.995378p-13},
    {-0x1.5555555555548p-3, 0x1.111111110f759p-7, -0x1.a01a019bf0a4cp-13,
     0x1.71de355cc512p-19, -0x1.ae5e51f0693cap-26, 0x1.5d8d465138625p-33}};
/// (cos r - 1 + z / 2) / z^2, likewise.
inline constexpr Table kCos = {
    {0x1.55554ap-5, -0x1.6c0c2cp-10, 0x1.99e9b4p-16},
    {0x1.555555555554bp-5, -0x1.6c16c16c15032p-10, 0x1.a01a019c932ccp-16,
     -0x1.27e4f7f4bdc5bp-22, 0x1.1ee9ddebbc7p-29, -0x1.8fa785b69bf6cp-37}};
/// (atan q - q) / q^3 in z = q^2, for |q| <= 1/2.
inline constexpr Table kAtan = {
    {-0x1.55551p-2, 0x1.997a96p-3, -0x1.2245bap-3, 0x1.9fdef4p-4,
     -0x1.a393dap-5},
    {-0x1.5555555555513p-2, 0x1.9999999990ccap-3, -0x1.249249214a0fp-3,
     0x1.c71c708b3793fp-4, -0x1.745cf44eecf12p-4, 0x1.3b1136fd49c9fp-4,
     -0x1.10f2e0b746017p-4, 0x1.dfe674938dd62p-5, -0x1.a38c0e2ded5a2p-5,
     0x1.56d59c72d6b5dp-5, -0x1.c11f4f26f7471p-6, 0x1.4b051bba8711ap-7}};
/// (asin s - s) / s^3 in z = s^2, for |s| <= 1/2.
inline constexpr Table kAsin = {
    {0x1.5555cap-3, 0x1.3301acp-4, 0x1.74808cp-5, 0x1.8c2538p-6, 0x1.59652cp-5},
    {0x1.5555555555577p-3, 0x1.333333332e1d7p-4, 0x1.6db6db72067c3p-5,
     0x1.f1c71a9a612bcp-6, 0x1.6e8bde357e3ffp-6, 0x1.1c49fd309612cp-6,
     0x1.ca1e4bde65f16p-7, 0x1.759020e3f57d1p-7, 0x1.60fff6c6f49f2p-7,
     0x1.e995aa7ea282cp-9, 0x1.627f8e45fcf05p-6, -0x1.5667f5d274d99p-6,
     0x1.0ac783d4e1577p-5}};
/// (cbrt(1 + d) - 1) / d, for |d| <= 0.14.
inline constexpr Table kCbrt = {
    {0x1.555556p-2, -0x1.c7183ap-4, 0x1.f9a236p-5, -0x1.56796cp-5,
     0x1.f8b706p-6},
    {0x1.5555555555555p-2, -0x1.c71c71c71c60ap-4, 0x1.f9add3c0caabcp-5,
     -0x1.511e8d2bb4a55p-5, 0x1.ee7113503f1a8p-6, -0x1.8090d4d2c28c7p-6,
     0x1.3750acb1c980ep-6, -0x1.036eab2a2d37dp-6, 0x1.b9febcf4bfbb2p-7,
     -0x1.7e99a52a071d9p-7, 0x1.503e20207225cp-7, -0x1.3c4bf1acc21c3p-7,
     0x1.1bafbe45566b5p-7}};
/// erf x / x - 1 in z = x^2, for |x| <= 1.
inline constexpr Table kErf = {
    {0x1.06eba8p-3, -0x1.81274p-2, 0x1.ce2d5p-4, -0x1.b7fe8ep-6, 0x1.542deep-8,
     -0x1.a5099ep-11, 0x1.4c2f4cp-14},
    {0x1.06eba8214db68p-3, -0x1.812746b0379b4p-2, 0x1.ce2f21a040a5ep-4,
     -0x1.b82ce311f49a9p-6, 0x1.565bccf8bd912p-8, -0x1.c02db035571f1p-11,
     0x1.f9a2ba5a675fap-14, -0x1.f4ca4de40ff53p-17, 0x1.b97ffcd589cc3p-20,
     -0x1.5c08c58c8dedp-23, 0x1.d7298f0290a9p-27, -0x1.abe1004c263f1p-31}};
/// exp(x^2) erfc x in t = (x - 1) / (x + 1), for 1 <= x <= 6.
inline constexpr Table kErfc = {
    {0x1.b5d878p-2, -0x1.17c4fp-1, 0x1.23266ep-4, 0x1.bddf1cp-5, 0x1.fae74cp-8,
     -0x1.bc0eecp-7},
    {0x1.b5d8780f956b2p-2, -0x1.17c4e3f17c00cp-1, 0x1.231222559f911p-4,
     0x1.c05ecfe967029p-5, 0x1.7873806a6ffa6p-8, -0x1.03bb21de359aap-7,
     -0x1.6177107deeb3cp-8, -0x1.3c364e73b6b87p-10, 0x1.622fb1c884967p-11,
     0x1.f4817676cd74bp-11, 0x1.003fbb9bf6a1p-12, 0x1.7911e80d406edp-12,
     -0x1.385fc48121d0ap-12, -0x1.ee8942727391cp-14}};
/// A word of zeros, then the bits of 2 / pi after the point.
inline constexpr uint64_t kTwoOverPi[] =
    {0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0,
     0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
     0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
     0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
     0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
     0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea,
     0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

} // namespace halocline::formula
// clang-format on

#endif // HALOCLINE_CONVERSION_MATH_COEFFICIENTS_H

// The stencil-opt executable, whose code is in libhalocline.
int hc_private_stencil_opt(int argc, char **argv);

int main(int argc, char **argv) { return hc_private_stencil_opt(argc, argv); }

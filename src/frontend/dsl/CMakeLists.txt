bromide_module(dsl USES rules text gradients compile io_images)

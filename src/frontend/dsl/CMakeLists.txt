bromide_module(dsl USES rules text compile io_images)

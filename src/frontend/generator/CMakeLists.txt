bromide_module(generator USES dsl)

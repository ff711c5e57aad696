bromide_module(tune_dsl USES dsl tune_session)

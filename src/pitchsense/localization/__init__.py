"""Self-localization on a known field: an extended Kalman filter (EKF), and a particle filter that relocalizes it.

The division of work follows Schmitt, Hanek and Beetz, "Developing Comprehensive State Estimators for Robot Soccer".

    kalman_localizer     the stage that runs on every image; status is its state machine
    particle_localizer   the stage that detects divergence and relocalizes
    state_vector         the state that both estimate
    ekf_predict          the motion model, F and Q
    image_state          the map from the state to the variables that one image depends on, and back
    ekf_update           the iterated measurement update; data_association matches its measurements to the map
    multi_start          runs that update from several initial guesses
"""

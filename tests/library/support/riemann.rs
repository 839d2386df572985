//! The exact solution of the Riemann problem for an ideal gas.

/// Density, velocity and pressure.
pub type Gas = [f64; 3];

/// What the wave that takes a `gas` to the `pressure` adds to the difference in velocity.
fn jump(gamma: f64, [density, _, own]: Gas, pressure: f64) -> f64 {
    if pressure > own {
        return (pressure - own) * (2.0 / (density * ((gamma + 1.0) * pressure + (gamma - 1.0) * own))).sqrt();
    }
    2.0 / (gamma - 1.0) * (gamma * own / density).sqrt() * ((pressure / own).powf((gamma - 1.0) / (2.0 * gamma)) - 1.0)
}

/// The density on the ray `x / t = speed`.
pub fn exact_density(gamma: f64, left: Gas, right: Gas, speed: f64) -> f64 {
    let (mut low, mut pressure) = (0.0, 1e6);
    for _ in 0..100 {
        let middle = f64::midpoint(low, pressure);
        *(if jump(gamma, left, middle) + jump(gamma, right, middle) + right[1] - left[1] > 0.0 {
            &mut pressure
        } else {
            &mut low
        }) = middle;
    }
    let contact = left[1] - jump(gamma, left, pressure);
    // The right side is a left one in a mirror.
    let ([density, velocity, own], speed) =
        if speed < contact { (left, speed) } else { ([right[0], -right[1], right[2]], -speed) };
    let (sound, ratio, mu) = ((gamma * own / density).sqrt(), pressure / own, (gamma - 1.0) / (gamma + 1.0));
    if ratio > 1.0 {
        let shock = velocity - sound * (((gamma + 1.0) * ratio + gamma - 1.0) / (2.0 * gamma)).sqrt();
        return if speed < shock { density } else { density * (ratio + mu) / (mu * ratio + 1.0) };
    }
    let in_fan = (1.0 - mu + mu * (velocity - speed) / sound).max(0.0).powf(2.0 / (gamma - 1.0));
    density * in_fan.clamp(ratio.powf(1.0 / gamma), 1.0)
}

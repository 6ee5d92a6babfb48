# One pixel after another, sized for two cores and images of about 32x32.
kind: train
name: pictures-pixelcnn
data: {train: pictures, flip: true}
model: {family: pixelcnn, width: 64, num_layers: 6}
training: {max_minutes: 10, num_validations: 6}

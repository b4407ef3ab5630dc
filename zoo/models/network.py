import keras
@keras.saving.register_keras_serializable("zoo")
class Network(keras.Model):
    pass

from napari_craquelure.registration.pose.views import View as View
